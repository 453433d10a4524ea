"""Numbers and shares, as a sentence gives them."""

from eddyline.base.units import counted

#: A share under this is told as none.
_LEAST_SHARE = 1e-6
#: Above this, a share needs a third digit to be told from all.
_NEARLY_ALL = 0.95
#: A float has no more digits than this, and a longer whole number is told with an exponent.
_MOST_DIGITS = 17
_LONGEST_WHOLE = 1e15


def percent(share: float) -> str:
    """
    >>> [percent(share) for share in (0, 0.058, 0.25, 0.00031, 0.997)]
    ['0', '5.8%', '25%', '0.031%', '99.7%']
    """
    digits = 3 if _NEARLY_ALL < share < 1 else 2
    return f"{float(f'{100 * share:.{digits}g}'):g}%" if share >= _LEAST_SHARE else "0"


def moved(before: float, after: float) -> str:
    return f"{'rose' if after > before else 'fell'} from {percent(before)} to {percent(after)}"


def rows_among(rows: float, among: float) -> str:
    """
    >>> rows_among(4, 1000)
    '4 rows (0.4%)'
    """
    return f"{counted(round(rows), 'row')} ({percent(rows / among)})"


def figures(*numbers: float) -> list[str]:
    """Numbers with three digits, or as many more as it takes to tell them apart.

    >>> figures(1039.91, 1143.9), figures(0.50001, 0.50004)
    (['1,040', '1,144'], ['0.50001', '0.50004'])
    """
    for digits in range(3, _MOST_DIGITS + 1):
        texts = [
            f"{n:,.0f}" if 10 ** (digits - 1) <= abs(n) < _LONGEST_WHOLE else f"{n:,.{digits}g}"
            for n in numbers
        ]
        if len(set(texts)) == len(set(numbers)):
            break
    return texts
