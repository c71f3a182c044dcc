# pyspamd's configuration. Every key is optional; a key shown after "#" has its default value.
# Relative paths start from this file's folder.
# To apply a change: systemctl reload pyspamd, or SIGHUP. A file with a fault in it is refused,
# and the daemon carries on as it was.

# The SQLite file with what was learned, and the history. It holds text from people's mail.
# Several hosts share one by naming a server: postgresql://pyspamd@db.example.org/pyspamd
database: /var/lib/pyspamd/pyspamd.db

# With a server, the file in which this host keeps its copy.
#local_copy: /var/lib/pyspamd/pyspamd-copy.db

# How many processes take and score mail. More than one for each core gains nothing.
#workers: 2

# What each kind of mistake costs you. Only the ratios matter: they set the thresholds.
costs:
  # Spam that reaches the Inbox.
  #missed_spam: 1
  # Good mail tagged as spam. Mail is tagged when the odds of spam pass
  # tagged_ham / missed_spam, so 9 means a probability above 0.9. Raise it to tag less.
  #tagged_ham: 9
  # Good mail refused, on a listener with reject: true. It cannot be below tagged_ham.
  #rejected_ham: 999
  # Good mail held in the quarantine. Without this, nothing is held for its score.
  ##held_ham: 999

# Where mail comes in, and where it goes next. These ports match the Postfix snippets.
# With no listener, pyspamd runs a trial: it takes mail on 127.0.0.1:10587 and files it in a
# Maildir beside the database.
listeners:
  # The protocol that the mail server speaks to us: smtp, lmtp, milter or spamc.
  - protocol: smtp
    # IP:PORT, "[IPv6]:PORT" in quotes, or unix:PATH.
    address: 127.0.0.1:10025
    # smtp://HOST:PORT, lmtp://HOST:PORT, lmtp+unix:PATH or maildir:PATH. Only for smtp and lmtp.
    next_hop: smtp://127.0.0.1:10026
    # Refuse plain spam with a 550, once there is evidence that good mail never scores that high.
    # Only before the queue (smtpd_proxy_filter or a milter): after it, a refusal is a bounce.
    #reject: false
    # Addresses or networks that may connect, such as [192.0.2.7]. An address other than
    # loopback needs this list, so that pyspamd is never an open relay.
    #allowed_clients: []
    # Clients whose XFORWARD command is believed when it names the true sender's address.
    #xforward_clients: [127.0.0.0/8, "::1"]
    # Who owns a unix: socket, as USER, USER:GROUP or :GROUP. Only root may name another user.
    #socket_owner: ""
    # Who may connect to it.
    #socket_mode: "0660"
    # All mail that comes here is your own users'. It passes unmarked, and may be a report.
    #submission: false
    # Be on trial beside another filter: add only X-Pyspamd-Result. See `pyspamd shadow`.
    #shadow: false
    # For protocol spamc: let clients teach, in any user's name (spamc -L, and Dovecot's moves).
    # Use it on a unix: socket that only they can open.
    #allow_tell: false

# What is known about the hosts that send you mail.
senders:
  # Addresses or networks that forward mail to you, such as a backup MX. Their spam is tagged
  # and never refused, because they would bounce it to a forged sender.
  #relays: []
  # Addresses, domains and networks whose mail is never tagged, such as [anna@example.net,
  # example.com, 192.0.2.0/24]. An address or domain counts only when it is authenticated.
  #allow: []
  # Those whose mail is tagged, or refused by a listener that may refuse.
  #deny: []
  # Files of more allow entries, one on each line.
  #allow_files: []
  # Likewise for deny.
  #deny_files: []
  # A user's or a domain's own lists, such as {bob@example.org: {allow: [], deny: [example.biz]}}.
  #users: {}
  # If your mail server checks SPF, DKIM or DMARC: the first word of the Authentication-Results
  # headers that it writes, such as [mx.example.org].
  #trusted_authserv_ids: []
  # Believe such a header below that server's Received header too, as Sendmail and every milter
  # see it. Only if the server deletes headers that arrive with its name on them.
  #forged_results_removed: false
  # If it does not check them: have the daemon do so, with DNS queries.
  #verify: false
  # DNS lists to ask about each client's address. Whoever runs a list learns of your traffic.
  #client_lists: []
  # DNS lists to ask about the domains of links.
  #link_lists: []
  # Resolvers, such as ["127.0.0.1:5353"]. By default, those of /etc/resolv.conf.
  #nameservers: []
  # How long all the queries for one message may take. What is unanswered by then is unknown.
  #dns_seconds: 3
  # Learn whom each user writes to. Their authenticated mail is then not tagged.
  #correspondents: true
  # Do what a From domain's DMARC policy asks. It needs one of the two ways of checking above.
  #enforce_dmarc: false
  # Your own domains. Outside mail that claims one, and cannot prove it, is refused or tagged.
  #own_domains: []

# Who is who. Each person's corrections shape their own filter, on top of the shared one.
users:
  # The domain of names that have none, so that the login "bob" is bob@example.org.
  #domain: ""
  # The characters that start an address's tag, as in bob+shop@example.org.
  #delimiters: "+"
  # Addresses that one person reads, such as {sales@example.org: bob@example.org}.
  #aliases: {}
  # Files of more aliases, in Postfix's forms, such as [/etc/postfix/virtual, /etc/aliases].
  #alias_maps: []
  # A user's or a domain's own costs, such as {"@example.net": {tagged_ham: 99}}.
  #costs: {}
  # Users and domains whose mail passes unscored, such as [carol@example.org, "@example.net"].
  #opt_out: []

# Mailboxes for `pyspamd imap-train` and `pyspamd imap-filter`.
imap:
  # Days after which mail that is still in the Inbox counts as good mail.
  #keep_days: 3
  # None by default. The lines after "##" are an example; an account needs only a url and a secret.
  ##accounts:
    # imaps://LOGIN@HOST[:PORT], or imap:// for STARTTLS. Never with the password in it.
    ##- url: imaps://alice@example.org@mail.example.org
      # Whose filter learns, if that is not the login.
      ##user: alice@example.org
      # The secret comes from one of the next five. A file whose first line is the password:
      ##password_file: alice.secret
      # A shell command that prints it.
      ##password_command: pass show mail/alice
      # A name from the unit's LoadCredential=.
      ##password_credential: alice
      # An environment variable.
      ##password_env: ALICE_PASSWORD
      # A shell command that prints an OAuth2 access token.
      ##token_command: oama access alice@example.org
      # Trust the certificates in this file, in place of the system's.
      ##ca_file: mail-ca.pem
      # With this list, the login is a master user who opens the mailbox of each of them.
      ##users: [bob@example.org, carol@example.org]
      # A shell command that prints more such users.
      ##users_command: cut -d ':' -f 1 /etc/pyspamd/users
      # Folders to treat as Junk too.
      ##spam_folders: [Adverts]
      # Folders to learn good mail from, in place of the Inbox and the archives.
      ##ham_folders: [INBOX, Work/Clients]
      # Let imap-filter move this account's new spam to Junk.
      ##filter: true

# How much is kept, and for how long.
retention:
  # Days to keep the record of each delivery: ID, sender, recipients and verdict.
  #history_days: 90
  # Days to keep the text of mail that was only scored, so that `explain ID` and
  # `train --ham ID` work without the file. 0 keeps none.
  #text_days: 14
  # How many learned messages to keep, of spam and of good mail each. Beyond it the oldest go.
  #learned_messages: 20000
  # The most that the model may take, in memory and as the .mirror file. Beyond it, the model
  # lets go of the messages that teach it least.
  #model_megabytes: 256

# Your users teach the filter by forwarding its mistakes as attachments.
reports:
  # The addresses for spam, such as [spam@example.org].
  #spam: []
  # The addresses for good mail.
  #ham: []
  # The server that delivers the explanation of a report that cannot be used, such as
  # smtp://127.0.0.1:25. A milter needs it; other listeners use their next hop without it.
  #notices: ""

# The review page, and /metrics and /health. `pyspamd link` prints the way in.
web:
  # Where to serve them, such as 127.0.0.1:10080. Off by default.
  #address: ""
  # Where browsers find the page, if it is behind a proxy: https://mail.example.org/spam.
  #url: ""
  # Whose subjects and text the administrator may read: addresses, "@domains", or all.
  #admin_reads: []
  # Let users sign in with their password for this server: imaps://mail.example.org.
  #imap: ""
  # Trust the certificates in this file for that server, in place of the system's.
  ##imap_ca_file: mail-ca.pem
  # Days for which a user's link works.
  #link_days: 7
  # A daily mail to each user that lists what was tagged, with links.
  digest:
    # Who gets one: addresses and "@domains". Nobody by default.
    #users: []
    # The address that it comes from.
    #sender: ""
    # The server that delivers it.
    #server: smtp://127.0.0.1:25
    # The hour of local time at which it is sent.
    #hour: 7

# Rules decide whatever the score, and the first that matches wins. A rule tests any of from, to,
# subject, text, header, link, attachment, client and signal. Then comes allow, tag, hold or reject.
##rules:
##  - name: invoice-wave
##    if: {subject: overdue invoice, link: pay-portal.example}
##    then: hold
##    until: 2027-02-01

# Held mail. By default nothing is held.
quarantine:
  # After so many days it is delivered tagged. Dangerous files wait for you.
  #days: 7
  # The server through which a milter's held mail is released: smtp://127.0.0.1:10026.
  #server: ""

# Sorting good mail into each user's own folders.
categories:
  # Do it for every user who has not chosen otherwise on the review page.
  #enabled: false
  # How often a move must have been right, before mail is moved.
  #precision: 0.95
  # The IMAP keywords that are learned and set. A star teaches "urgent".
  #keywords: [urgent, to-answer, complaint]

# Your own users' mail.
outbound:
  # Stop an account that sends a burst of spam to strangers.
  #stop_spam: true
  # Who is told of that.
  #notify: postmaster
  # The most messages that one account may send in an hour. 0 is no limit.
  #messages_an_hour: 0
  # Likewise, the most recipients.
  #recipients_an_hour: 0
  # Those three settings for single users and "@domains", as in {shop: {stop_spam: false}}.
  #users: {}

# Programs, scripts, shortcuts and disk images are tagged whatever the score.
attachments:
  # What to do with them: deliver, tag, hold or reject.
  #action: tag
  # More types of file that are dangerous, such as [docm].
  #also_dangerous: []
  # Types that are not, such as [jar].
  #not_dangerous: []
  # What to do with a virus.
  #virus_action: tag
  # Mail goes on unscanned if the scanner takes longer than this.
  #scan_seconds: 15

# Scan mail with ClamAV at this address, such as unix:/run/clamav/clamd.ctl. Off by default.
#clamd: ""

# Write the daemon's log as text, or as json with one object a line.
#log_format: text

# Whose headers to write, so that existing rules keep working. Any of spamassassin (X-Spam-Flag,
# X-Spam-Status, X-Spam-Level), rspamd (X-Spam) and bogofilter (X-Bogosity).
#headers: [spamassassin]

# Put this before the subject of spam, as in "[SPAM]", with the quotes. Off by default, because
# a changed subject breaks the sender's DKIM signature.
#subject_tag: ""

# Pass all mail on unscored. This turns filtering off without stopping mail.
#pass_through: false

# Judge mail with the starter model too. Without it, nothing is tagged until you have trained.
#starter: true
