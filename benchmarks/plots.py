"""The bar charts of docs/performance.md."""

from benchmarks.measure import ROOT


def print_bars(name: str, title: str, seconds: dict[str, float]) -> None:
    """Draw the times, and print the link. Call it last: matplotlib swells children's peaks."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 0.8 + 0.32 * len(seconds)), layout="constrained")
    axes = figure.subplots()
    colours = ["#1f6feb" if "eddyline" in job else "#9aa4af" for job in seconds]
    bars = axes.barh([job.replace("`", "") for job in seconds], seconds.values(), color=colours)
    axes.bar_label(bars, fmt="%.3g", padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.08)
    axes.set_xlabel(title)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs" / "images" / f"speed-{name}.png", dpi=90)
    print(f"![{title}](images/speed-{name}.png)\n")
