# A user has moved, read or flagged a message. pyspamd learns its folder and its keywords.
require ["copy", "environment", "imap4flags", "imapsieve", "special-use", "variables",
    "vnd.dovecot.pipe"];

if environment :matches "imap.mailbox" "*" {
    set "folder" "${1}";
}

# Deleting a message says nothing of where it belonged.
if anyof (
    hasflag "\\Deleted",
    specialuse_exists "${folder}" "\\Trash",
    specialuse_exists "${folder}" "\\Sent",
    specialuse_exists "${folder}" "\\Drafts"
) {
    stop;
}

set "flags" "-";
if specialuse_exists "${folder}" "\\Junk" { set "folder" "Junk"; }
if hasflag "\\Seen" { set "flags" "${flags} \\Seen"; }
if hasflag "\\Flagged" { set "flags" "${flags} \\Flagged"; }
# One line for each of categories.keywords.
if hasflag "urgent" { set "flags" "${flags} urgent"; }
if hasflag "to-answer" { set "flags" "${flags} to-answer"; }
if hasflag "complaint" { set "flags" "${flags} complaint"; }

if environment :matches "imap.user" "*" {
    pipe :copy "tell.sock" ["filed", "${1}", "${folder}", "${flags}"];
}
