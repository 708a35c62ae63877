"""The transport problem, by successive shortest paths over integers.

Rows are query clusters with a supply, and columns are image clusters with a capacity and a price.
A row's rate is at most any of its costs plus that column's price, and flow runs only where the two
are equal. So `sum(supply * rate) - sum(capacity * price)` is a lower bound at every moment.
"""

from typing import Any, NamedTuple

import numpy as np

from emdex.emd.jit import inlined, step
from emdex.emd.simd import least, line_start, load, pointer, splat, store, view

# The low bits of a cost hold its row and column, so a minimum also says where it was found.
COLUMN_BITS, ROW_BITS = 10, 12
COLUMN, ROW = (1 << COLUMN_BITS) - 1, (1 << ROW_BITS) - 1
VALUE = -1 << (COLUMN_BITS + ROW_BITS)
COST_UNITS = 1 << 59  # a ground distance of 1
MASS_UNITS = 1 << 50  # a whole image
NOWHERE = 1 << 62  # the cost of the columns that pad a row to a multiple of WIDTH
WIDTH = 8
_UNREACHED = (1 << 63) - 1


class Problem(NamedTuple):
    """Pointers into one workspace. The caller fills `costs`, `supply` and `room`."""

    costs: Any  # rows x padded columns
    l1: Any  # the same memory as floats, in which to work the costs out
    flow: Any  # like the costs
    senders: Any  # columns x rows: the rows that send to each column
    supply: Any  # by row: what is not yet sent
    rate: Any
    entry: Any  # by row: the length of its path and the column before it; -1 if not reached
    visited: Any  # the rows that the search has reached
    room: Any  # by column: the capacity not yet filled
    price: Any
    sender_count: Any
    reach: Any  # by column: its shortest path so far; -1 once that is final
    path: Any  # by column: the final one


def workspace_size(rows: int, columns: int) -> int:
    rows, columns = rows + -rows % WIDTH, columns + -columns % WIDTH
    return 3 * rows * columns + 9 * max(rows, columns) + WIDTH


@step
def padded(count: int) -> int:
    return (count + WIDTH - 1) & -WIDTH


@step
def problem_in(workspace: Any, rows: int, columns: int) -> Problem:
    matrix, line = 8 * padded(rows) * padded(columns), 8 * padded(max(rows, columns))
    start = line_start(workspace)
    lines = start + 3 * matrix
    return Problem(
        pointer(start, np.int64),
        pointer(start, np.float64),
        pointer(start + matrix, np.int64),
        pointer(start + 2 * matrix, np.int64),
        pointer(lines, np.int64),
        pointer(lines + line, np.int64),
        pointer(lines + 2 * line, np.int64),
        pointer(lines + 3 * line, np.int64),
        pointer(lines + 4 * line, np.int64),
        pointer(lines + 5 * line, np.int64),
        pointer(lines + 6 * line, np.int64),
        pointer(lines + 7 * line, np.int64),
        pointer(lines + 8 * line, np.int64),
    )


@step
def _set_rates(p: Problem, rows: int, stride: int) -> float:
    """Each row pays for its cheapest column, as if that had room for all. Returns the total."""
    total = 0.0
    for row in range(rows):
        cheapest = splat(_UNREACHED, WIDTH)
        for at in range(0, stride, WIDTH):
            offer = load(p.costs, row * stride + at, WIDTH) + load(p.price, at, WIDTH)
            cheapest = min(cheapest, offer)
        p.rate[row] = least(cheapest) & VALUE
        total += float(p.supply[row]) * p.rate[row]
    return total


@step
def _lower_prices(p: Problem, rows: int, columns: int) -> float:
    """Where every column must be filled, each falls in price until some row would come."""
    stride, gain = padded(columns), 0.0
    for at in range(0, stride, WIDTH):
        extra = splat(COST_UNITS, WIDTH)
        for row in range(rows):
            extra = min(extra, load(p.costs, row * stride + at, WIDTH) - p.rate[row])
        store(p.price, at, 0 - (extra & VALUE))
    for column in range(columns):
        gain -= float(p.room[column]) * p.price[column]
    return gain


@step
def _relax(p: Problem, row: int, length: int, stride: int) -> None:
    """Extend the path that reaches `row` at `length` to every column."""
    offset = length - p.rate[row]
    for at in range(0, stride, WIDTH):
        offer = load(p.costs, row * stride + at, WIDTH) + load(p.price, at, WIDTH) + offset
        store(p.reach, at, min(load(p.reach, at, WIDTH), offer))


@step
def _shortest(p: Problem, stride: int) -> Any:
    """The shortest path that is not yet final. Unsigned, -1 is the largest number."""
    nearest = splat(np.uint64(_UNREACHED), WIDTH)
    for at in range(0, stride, WIDTH):
        nearest = min(nearest, view(load(p.reach, at, WIDTH), np.uint64))
    return np.int64(least(nearest))


@step
def _close(p: Problem, path: int) -> None:
    # Writing the whole vector lets the next load take it straight from the store.
    at = path & COLUMN & -WIDTH
    reach = load(p.reach, at, WIDTH)
    store(p.reach, at, reach | ((reach - path - 1) & (path - reach - 1)) >> 63)
    p.path[path & COLUMN] = path


@step
def _send(p: Problem, row: int, column: int, amount: int, rows: int, stride: int) -> bool:
    """Change one flow, and say whether any of it is left."""
    before, senders, count = p.flow[row * stride + column], column * rows, p.sender_count[column]
    p.flow[row * stride + column] = before + amount
    if before == 0:
        p.senders[senders + count] = row
        p.sender_count[column] = count + 1
    elif before + amount == 0:
        at = senders
        while p.senders[at] != row:
            at += 1
        p.senders[at] = p.senders[senders + count - 1]
        p.sender_count[column] = count - 1
        return False
    return True


@step
def _augment(p: Problem, source: int, end: int, rows: int, stride: int) -> bool:
    """Send all that fits along the path to `end`, and say whether the search can go on."""
    amount, row = min(p.supply[source], p.room[end]), p.path[end] >> COLUMN_BITS & ROW
    while row != source:
        column = p.entry[row] & COLUMN
        amount = min(amount, p.flow[row * stride + column])
        row = p.path[column] >> COLUMN_BITS & ROW
    p.supply[source] -= amount
    p.room[end] -= amount
    intact, column = True, end
    while True:
        row = p.path[column] >> COLUMN_BITS & ROW
        _send(p, row, column, amount, rows, stride)
        if row == source:
            return intact and bool(p.supply[source] > 0)
        column = p.entry[row] & COLUMN
        intact &= _send(p, row, column, -amount, rows, stride)


@inlined
def _search(p: Problem, source: int, rows: int, stride: int, allowance: float) -> float:
    """Dijkstra's search from one row, filling columns as it finds them.

    Returns what the lower bound gains, as soon as that passes `allowance`.
    """
    for at in range(0, stride, WIDTH):
        store(p.reach, at, splat(_UNREACHED, WIDTH))
    p.visited[0], p.entry[source] = source, 0
    reached, relaxed, length, gain, waiting = 1, 0, 0, 0.0, p.supply[source]
    while True:
        while relaxed < reached:
            _relax(p, p.visited[relaxed], length, stride)
            relaxed += 1
        path = _shortest(p, stride)
        if path >= NOWHERE - 2 * COST_UNITS:  # rounding left a trace more supply than room
            p.supply[source] = 0
            break
        # The reached rows all rise in rate and the closed columns, which only they fill, in price.
        gain += float(waiting) * ((path & VALUE) - length)
        if gain > allowance:
            return float(gain)
        length, column = path & VALUE, path & COLUMN
        _close(p, path)
        if p.room[column] > 0:
            waiting -= p.room[column]
            if not _augment(p, source, column, rows, stride):
                break
        for at in range(column * rows, column * rows + p.sender_count[column]):
            row = p.senders[at]
            if p.entry[row] < 0:
                p.visited[reached], p.entry[row] = row, length | column
                waiting += p.supply[row]
                reached += 1
    for at in range(reached):
        row = p.visited[at]
        p.rate[row] += length - (p.entry[row] & VALUE)
        p.entry[row] = -1
    for at in range(0, stride, WIDTH):
        rise = (length - (load(p.path, at, WIDTH) & VALUE)) & (load(p.reach, at, WIDTH) >> 63)
        store(p.price, at, load(p.price, at, WIDTH) + rise)
    return gain


@inlined
def solve(p: Problem, rows: int, columns: int, whole: bool, ceiling: float) -> float:
    """The least cost of moving the supply, or infinity once that provably passes `ceiling`.

    `whole` says that the supply fills every column. The result does not depend on `ceiling`.
    """
    stride, units = padded(columns), float(COST_UNITS) * MASS_UNITS
    for at in range(0, stride, WIDTH):
        store(p.price, at, splat(0, WIDTH))
        store(p.sender_count, at, splat(0, WIDTH))
    bound = _set_rates(p, rows, stride)
    if whole:
        bound += _lower_prices(p, rows, columns)
    if bound > ceiling * units:
        return np.inf
    for at in range(rows * stride):
        p.flow[at] = 0
    for row in range(rows):
        p.entry[row] = -1
    for row in range(rows):
        while p.supply[row] > 0:
            bound += _search(p, row, rows, stride, ceiling * units - bound)
            if bound > ceiling * units:
                return np.inf
    cost = 0.0
    for column in range(columns):
        for at in range(column * rows, column * rows + p.sender_count[column]):
            cell = p.senders[at] * stride + column
            cost += float(p.flow[cell]) * (p.costs[cell] & VALUE)
    return cost / units
