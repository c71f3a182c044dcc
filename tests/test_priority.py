import subprocess
import sys

JOB = """
import os, resource, time
from spamd.priority import yield_to_mail

def pauses():
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw

niceness, before = os.nice(0), pauses()
yield_to_mail()
while pauses() < before + 20:
    assert time.process_time() < 20
print(os.nice(0) == min(niceness + 10, 19))

class SlowToGo:
    def __del__(self):
        sum(range(3_000_000))

kept = SlowToGo()
"""


def test_a_long_job_pauses_for_mail_and_still_ends_well():
    assert subprocess.check_output([sys.executable, "-c", JOB]) == b"True\n"
