"""`kpost collect` and `kpost export-collector`: the collector, run here or packed for a bastion."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from kpost.cli.files import check_writable, write_whole
from kpost.cli.options import Force
from kpost.cli.terminal import show


def collect(context: typer.Context) -> None:
    """Capture a bundle from a cluster, with kubectl."""
    from kpost_collector.cli import main

    raise typer.Exit(main(context.args, prog=context.command_path))


def export_collector(
    file: Annotated[Path, typer.Argument(metavar="FILE.pyz", help="Where to write it.")], force: Force = False
) -> None:
    """Write the collector as one file, for a bastion.

    It needs only Python 3.8 and kubectl, and takes the options of `kpost collect`.

    \b
    Example:
      kpost export-collector kpost.pyz && scp kpost.pyz bastion:
      ssh bastion python3 kpost.pyz -n shop -o incident.tgz
    """
    from kpost_collector.export import build_pyz

    check_writable(file, force=force)
    write_whole(file, build_pyz(), force=force, mode=0o777)
    show(f"Wrote {file}. On the bastion: python3 {shlex.quote(file.name)} -n NAMESPACE\n")
