"""pyspamd allow"""

from spamd.cli.list_commands import list_command

command = list_command("allow", "Never tag mail from these senders.")
