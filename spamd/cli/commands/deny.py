"""pyspamd deny"""

from spamd.cli.list_commands import list_command

command = list_command("deny", "Always tag, or refuse, mail from these senders.")
