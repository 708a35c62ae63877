"""`emdex doctor`."""

from dataclasses import asdict

import typer

from emdex_services.cli.options import Data, Json, Url, open_library


def doctor(data: Data = None, url: Url = None, as_json: Json = False) -> None:
    """Check servers, workers and collections, and say what to fix.

    Exits with 1 if it finds a fault. Warnings alone do not fail it.
    """
    from emdex_services.cli.checks import examine
    from emdex_services.cli.output import counted, print_json, print_line

    findings = []
    with open_library(data, url) as library:
        for finding in examine(library):
            findings.append(finding)
            if not as_json:
                print_line(f"{finding.state:<9}  {finding.check}: {finding.detail}")
                if finding.fix:
                    print_line(f"{'':9}  -> {finding.fix}")
    states = [finding.state for finding in findings]
    if as_json:
        print_json({"healthy": "fault" not in states, "findings": list(map(asdict, findings))})
    else:
        print_line(", ".join(counted(states.count(kind), kind) for kind in ("fault", "warning")))
    if "fault" in states:
        raise typer.Exit(1)
