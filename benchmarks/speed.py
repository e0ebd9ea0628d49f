"""Times cid3 beside scikit-learn's entropy tree, in the same run, and prints the ratios.

scikit-learn gets float32 that is already encoded; cid3 is timed from the frame.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import limits
import peers
import workloads
from chart import write_chart
from measuring import duration, encoded, machine, model_for, print_table, ratio, seconds, sklearn_tree

SECTIONS = ["workloads", "costs", "memory", "cliffs", "peers"]


def workload_rows(options: argparse.Namespace, ratios: dict[str, list[float]]) -> Iterator[list[str]]:
    for name in options.workloads:
        frame, labels = workloads.make(name, options.seed, options.scale)
        array, peer, model = encoded(frame), sklearn_tree(), model_for(name)
        peer_fit, fit = seconds(peer.fit, array, labels), seconds(model.fit, frame, labels)
        ratios[name] = [
            peer_fit / fit,
            peer_fit / seconds(model_for(name, n_jobs=2).fit, frame, labels),
            seconds(peer.predict, array) / seconds(model.predict, frame),
        ]
        peer_row = seconds(peer.predict, array[:1], budget=0.3)
        one_row = [frame.iloc[:1], frame.iloc[:1].to_numpy(dtype=object).tolist()]
        row_ratios = [peer_row / seconds(model.predict, row, budget=0.3) for row in one_row]
        yield [name, duration(peer_fit), duration(fit), *map(ratio, ratios[name] + row_ratios)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--workloads", nargs="+", choices=workloads.SHAPES, default=list(workloads.SHAPES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1.0, help="share of each workload's rows")
    parser.add_argument("--data", type=Path, help="folder with adult and connect-4, for the cliffs")
    parser.add_argument("--chart", type=Path, help="write the workloads' fit ratios here, as SVG")
    options = parser.parse_args()
    print(machine())

    if "workloads" in options.sections:
        header = ["workload", "scikit-learn fit", "cid3 fit", "fit", "fit, 2 threads", "predict"]
        header += ["one row, frame", "one row, list"]
        ratios: dict[str, list[float]] = {}
        print_table("Times faster than scikit-learn", header, workload_rows(options, ratios))
        if options.chart:
            write_chart(ratios, options.chart)
    if "costs" in options.sections:
        header = ["work", "time", "compared with", "time", "ratio"]
        print_table("Costs", header, limits.cost_rows(options.seed, options.scale))
    if "memory" in options.sections:
        header = ["table", "cid3", "scikit-learn", "ratio"]
        print_table("Peak memory beyond the input", header, limits.memory_rows(options.seed, options.scale))
    if "cliffs" in options.sections:
        header = ["table", "scikit-learn fit", "ID3", "C4.5"]
        rows = limits.cliff_rows(options.seed, options.scale, options.data)
        print_table("Awkward tables: times faster than scikit-learn", header, rows)
    if "peers" in options.sections:
        header = ["workload", "learner", "exact", "leaves", "time", "cid3 is faster by"]
        print_table("Other learners, one thread", header, peers.peer_rows(options.seed, options.scale))


if __name__ == "__main__":
    main()
