"""The `spikeviz` command."""

import argparse
import json
import sys
from dataclasses import asdict
from typing import Any

import spikeviz as sv
from spikeviz.data.loading import locate

DATA_HELP = "shd, ssc, an .h5, .h5.gz or .h5.zip file, or a folder of them"
Result = tuple[dict[str, Any], str]
"""What to print with --json, and without."""


def explore(data: list[str], address: str, port: int, allow_origin: list[str], no_browser: bool) -> None:
    """Open the explorer in a browser."""
    from spikeviz.ui.server import serve

    serve(data, address=address, port=port, origins=allow_origin, browser=not no_browser)


def info(data: str, split: str | None) -> Result:
    """Summarise a dataset."""
    summary = sv.analysis.summarize(sv.load(data, split))
    return asdict(summary), str(summary)


def train(data: str, split: str | None, limit: int | None, **options: Any) -> Result:
    """Train a network, and save the run."""
    run = sv.train(sv.load(data, split, limit=limit), **options)
    epochs, cost = run.log.epochs, sv.analysis.binning_cost(run.parts.train, run.config.binning())
    result = {
        "path": str(run.path),
        "status": run.status,
        "validation": run.validation_description,
        "epoch_seconds": [row["seconds"] for row in epochs],
        "spikes": {"total": cost.spikes, "cropped": cost.cropped, "merged": cost.merged},
        "history": epochs,
        "config": run.config.model_dump(),
    }
    table = run.history.dropna(axis=1).to_string(index=False, float_format="{:.3f}".format)
    lost = f"Of {cost.spikes:,} training spikes, binning cropped {cost.cropped:,} and merged {cost.merged:,}."
    return result, f"{table}\n\n{lost}\nValidation: {run.validation_description}.\nSaved in {run.path}"


def evaluate(run: str, data: str, split: str | None) -> Result:
    """Score a run or a saved model on a dataset."""
    origin, model = locate(data), sv.load_model(run)
    evaluation = model.evaluate(origin.open(split or origin.own_split or "test"))
    result = {name: getattr(evaluation, name) for name in ("accuracy", "samples", "split", "loss", "trained_on")}
    tables = {"by_class": evaluation.by_class()}
    if evaluation.speakers is not None:
        tables["by_speaker"] = evaluation.by_speaker()
    texts = [table.to_string(formatters={"accuracy": "{:.1%}".format}) for table in tables.values()]
    return result | {name: table.to_dict("index") for name, table in tables.items()}, "\n\n".join(
        [*texts, f"{evaluation}."]
    )


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    options = vars(_parser(with_settings=argv[:1] == ["train"]).parse_args(argv))
    command, as_json = options.pop("command"), options.pop("json", False)
    try:
        result = command(**options)
    except sv.SpikevizError as error:
        run = getattr(error, "run", None)
        saved = f" The run is in {run.path}" if run and run.has_model else ""
        print(_printable(f"spikeviz: {error}{saved}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    if result:
        print(json.dumps(result[0]) if as_json else _printable(result[1]))
    return 0


def _printable(text: str) -> str:
    """Names come from files, and must not send control codes to a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def _parser(*, with_settings: bool) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="spikeviz", description="See a spiking network learn.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    sub = {}
    for command in (explore, info, train, evaluate):
        sub[command.__name__] = commands.add_parser(command.__name__, help=command.__doc__, description=command.__doc__)
        sub[command.__name__].set_defaults(command=command)

    add = sub["explore"].add_argument
    add("data", nargs="*", metavar="DATA", help=DATA_HELP)
    add("--address", default="127.0.0.1", help="on any address but loopback, visitors can open only DATA")
    add("--port", type=int, default=5006, help="0 picks a free one")
    add("--allow-origin", action="append", default=[], metavar="HOST:PORT", help="another name for this server")
    add("--no-browser", action="store_true")

    sub["evaluate"].add_argument("run", metavar="RUN", help="a run's folder, or a saved model")
    for name, default in (("info", "train"), ("train", "train"), ("evaluate", "test")):
        sub[name].add_argument("data", metavar="DATA", help=DATA_HELP)
        sub[name].add_argument("--split", help=f"the default is a file's own split, and otherwise {default}")
        sub[name].add_argument("--json", action="store_true", help="print JSON alone")

    add = sub["train"].add_argument
    add("--preset", help="fast (the default), lif or spyx")
    add("--out", metavar="RUN", help="a new folder for the run")
    add("--resume", action="store_true", help="go on with the run in --out")
    add("--limit", type=int, help="use at most this many samples")
    if with_settings:  # the other commands start sooner without them
        _add_settings(sub["train"])
    return parser


def _add_settings(parser: argparse.ArgumentParser) -> None:
    from spikeviz.models.config import GROUPS, Config

    for group in GROUPS:
        flags = parser.add_argument_group(f"{group.lower()} settings", argument_default=argparse.SUPPRESS)
        for name in Config.names(group):
            field, choices = Config.model_fields[name], Config.choices(name)
            kind: dict[str, Any] = {"metavar": "|".join(choices) or "N"}
            if field.annotation is bool:
                kind = {"action": argparse.BooleanOptionalAction}
            flags.add_argument(f"--{name.replace('_', '-')}", help=field.description, **kind)
