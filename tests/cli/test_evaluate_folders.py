import json
from pathlib import Path

from testkit.letters import ham, spam


def test_a_month_of_folder_feedback_is_measured_apart_from_the_mail_before_it(pyspamd):
    lines = []
    for number in range(140):
        for label, write in (("ham", ham), ("spam", spam)):
            Path(f"{label}{number}").write_bytes(write(number))
            lines.append(f"{label} {label}{number}\n")
    Path("index").write_text("".join(lines))
    command = "evaluate", "index", "--feedback", "folders"
    figures = json.loads(pyspamd(*command, "--json", "--results", "results").out)
    assert (figures["ham"], figures["spam"], figures["cost"]) == (40, 40, 0)
    assert {one["source"] for one in figures["taught"]} == {"folder", "kept", "filter"}
    assert len(Path("results").read_text().splitlines()) == 280
    assert "\n4     0 of 10 (0.00%)  0 of 10 (0.00%)\n" in pyspamd(*command).out
