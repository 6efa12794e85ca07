"""Lists or downloads releases with pip's own configuration, and runs none of their code.

`pip download` cannot do that: it runs the `setup.py` of whatever has no wheel.
Usage: `list PACKAGE`, or `download FOLDER` and then the requirements as `pip download` takes them.
"""

import hashlib
import sys
from pathlib import Path
from typing import Any

from pip._internal.commands import create_command


def download(session: Any, link: Any, folder: Path) -> None:
    # A server may otherwise decompress a tarball on the way.
    response = session.get(link.url_without_fragment, headers={"Accept-Encoding": "identity"})
    response.raise_for_status()
    if link.hash and hashlib.new(link.hash_name, response.content).hexdigest() != link.hash:
        sys.exit(f"{link.filename} does not have the digest that its index gives")
    (folder / Path(link.filename).name).write_bytes(response.content)


def main(action: str, subject: str, *requirements: str) -> None:
    command: Any = create_command("download")
    options, names = command.parse_args(["--prefer-binary", *requirements])
    options.editables = []
    with command.main_context():
        session = command.get_default_session(options)
        # Several libraries run on more Python releases than they declare.
        finder = command._build_package_finder(options, session, ignore_requires_python=True)
        if action == "list":
            found = finder.find_all_candidates(subject)
            print(*{candidate.version for candidate in found if not candidate.link.is_yanked})
            return
        for wanted in command.get_requirements(names, options, finder, session):
            if wanted.match_markers():
                link = wanted.link or finder.find_requirement(wanted, upgrade=False).link
                download(session, link, Path(subject))


main(*sys.argv[1:])
