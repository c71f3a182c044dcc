"""Every fault in turn while mail flows, and then the count of what went wrong."""

import time

from spamd.delivery.server_hop import KEEP_SECONDS
from testkit.faults import checks
from testkit.faults.damage import check_damage
from testkit.faults.faults import OTHERS, RENEWING
from testkit.faults.restarts import RESTARTS


def suffer(site, faults, messages, seconds):
    for fault in faults:
        sending = site.send(messages)
        sending[len(sending) // 3].result()
        fault(site, seconds)
        site.settle()


def usage_at_rest(site):
    time.sleep(KEEP_SECONDS + 0.2)
    return checks.Usage.of(site)


def run(site, messages, rounds, seconds):
    """Half the rounds have every fault. In the others no process is replaced."""
    renewing, lasting = rounds - rounds // 2, rounds // 2
    batch = -(-messages // (renewing * len(RENEWING + RESTARTS) + rounds * len(OTHERS)))
    site.start_training()
    for _ in range(renewing):
        suffer(site, RENEWING + RESTARTS + OTHERS, batch, seconds)
    usages = []  # from the end of a whole round, in which new processes fill their caches
    for _ in range(lasting):
        suffer(site, OTHERS, batch, seconds)
        usages.append(usage_at_rest(site))
    site.stop_training()
    site.daemon.stop()
    return [
        *(checks.check_usage(usages) if usages else ()),
        *checks.check_corrections(site),
        *checks.check_sums(site.database),
        *check_damage(site),
        *checks.check_mail(site),
        *checks.check_log(site),
    ]
