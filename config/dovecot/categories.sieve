# Files good mail where pyspamd is sure that it belongs. It runs after the user's own rules, and
# only if those have left the message for the Inbox.
require ["fileinto", "imap4flags", "mailbox", "special-use", "variables"];

if header :matches "X-Pyspamd-Keywords" "*" {
    set "keywords" "${1}";
    if not string :contains "${keywords}" "\\" {
        addflag "${keywords}";
    }
}

if header :matches "X-Pyspamd-Folder" "*" {
    set "folder" "${1}";
} else {
    stop;
}

# A folder that was learned from files may be spelled otherwise by the server.
if not mailboxexists "${folder}" {
    if header :matches "X-Pyspamd-Folder-Dotted" "*" {
        set "folder" "${1}";
    }
}
if not mailboxexists "${folder}" {
    set "folder" "INBOX.${folder}";
}

if allof (
    mailboxexists "${folder}",
    not specialuse_exists "${folder}" "\\Trash",
    not specialuse_exists "${folder}" "\\Junk",
    not specialuse_exists "${folder}" "\\Sent",
    not specialuse_exists "${folder}" "\\Drafts"
) {
    fileinto "${folder}";
}
