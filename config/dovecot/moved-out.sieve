# A user has moved a message out of Junk.
require ["copy", "environment", "imapsieve", "special-use", "variables", "vnd.dovecot.pipe"];

if environment :matches "imap.mailbox" "*" {
    set "folder" "${1}";
}

# Deleting spam, or filing it as spam elsewhere, does not make it good mail. pyspamd is told the
# folder, and knows such names in many languages. The commonest stop here, so that emptying Junk
# is quick.
if anyof (
    specialuse_exists "${folder}" "\\Trash",
    specialuse_exists "${folder}" "\\Junk",
    string :comparator "i;ascii-casemap" :contains "${folder}" ["trash", "deleted"]
) {
    stop;
}

if environment :matches "imap.user" "*" {
    pipe :copy "tell.sock" ["ham", "${1}", "${folder}"];
}
