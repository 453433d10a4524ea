"""The AWM-Sketch in plain Python, for two classes, to check the kernel against."""

import math

WAYS, PRIOR = 16, 0.01
GOLDEN, BITS = 0x9E3779B97F4A7C15, 2**64


def mix(bits):
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % BITS
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % BITS
    return bits ^ bits >> 31


def combine(first, second):
    return mix((first * GOLDEN + second) % BITS)


class Entry:
    def __init__(self, weights, squares=0.0):
        self.weights, self.squares = list(weights), squares

    def times(self, factor, squares=None):
        squares = self.squares if squares is None else squares
        return Entry([weight * factor for weight in self.weights], squares)


class Twin:
    """`rates` has a constant and a per-feature rate for each lane.

    With a `pull`, the first lane follows the mean of the others. L1 is as in its first 8,192 steps.
    """

    def __init__(self, slots, cells, rates, longest, l1=0.0, l2=0.0, pull=0.0):
        self.pull, self.dead_zone = pull, 0.0
        self.rates, self.longest, self.l1, self.l2 = rates, longest, l1, l2
        self.adaptive = any(rate for _, rate in rates)
        self.keys, self.steps = [0] * slots, 0
        self.entries = [Entry([0.0] * len(rates)) for _ in range(slots + cells)]
        self.bias = Entry([0.0] * len(rates))

    def margins(self, row):
        margins = list(self.bias.weights)
        for key, value in self.salted(row):
            place, sign = self.locate(key)
            for lane, weight in enumerate(self.entries[place].weights):
                rate = 2 * self.rate(self.entries[place], lane) - self.rates[lane][0]
                size = max(abs(weight) - rate * self.dead_zone, 0)
                margins[lane] += sign * value * math.copysign(size, weight)
        return margins

    def learn(self, row, label):
        gradients = [1 / (1 + math.exp(-margin)) - label for margin in self.margins(row)]
        damping = min(1, self.longest / (1 + sum(value**2 for value in row.values())))
        square = damping * sum(gradient**2 for gradient in gradients) / len(gradients)
        probed = combine(combine(0, self.steps), BITS - 2) % WAYS
        stride = damping * self.regularise()
        found = [(key, value, *self.locate(key)) for key, value in self.salted(row)]
        moves = [(self.entries[place], sign * value) for _, value, place, sign in found]
        for entry, value in [(self.bias, 1), *moves]:
            entry.squares += square * value**2
            before = sum(entry.weights[1:])
            for lane, gradient in enumerate(gradients):
                entry.weights[lane] -= self.rate(entry, lane) * gradient * stride * value
            if self.pull:
                share = min(self.pull * square * value**2 / entry.squares, 1)
                total = (sum(entry.weights[1:]) * (1 + share) + before * (1 - share)) / 2
                mean = total / len(entry.weights[1:])
                entry.weights[0] += share * (mean - entry.weights[0])
        if any(per_feature for _, per_feature in self.rates):
            for lane, gradient in enumerate(gradients):
                self.bias.weights[lane] -= gradient * stride / (self.bias.squares + stride)
        for key, _, place, sign in found:
            if place >= len(self.keys):
                self.promote(key, place, sign, probed)

    def regularise(self):
        rate = sum(self.rates[0])
        pace = 1 / (1 + rate * self.l2 * self.steps)
        self.steps += 1
        kept = 1 - pace * rate * self.l2
        self.dead_zone = self.dead_zone * kept + pace * self.l1
        for entry in self.entries if self.l2 else ():
            entry.weights[0] *= kept
        return pace

    def promote(self, key, cell, sign, probed):
        ways, rising = self.set_of(key), self.entries[cell]
        if self.keys[ways[-1]] and self.heft(cell) <= self.heft(ways[probed]):
            return
        slot = min(ways, key=self.heft)
        if self.heft(cell) > self.heft(slot):
            self.entries[cell] = rising.times(0, squares=0) if self.adaptive else rising.times(0.5)
            if self.keys[slot]:
                vacated, vacated_sign = self.cell_of(self.keys[slot])
                self.entries[vacated] = self.entries[slot].times(vacated_sign)
            self.keys[slot], self.entries[slot] = key, rising.times(sign)

    def rate(self, entry, lane):
        constant, per_feature = self.rates[lane]
        return constant + per_feature / math.sqrt(entry.squares + PRIOR)

    def heft(self, place):
        entry = self.entries[place]
        return sum(entry.weights) ** 2 * (entry.squares if self.adaptive else 1)

    def locate(self, key):
        return (self.keys.index(key), 1) if key in self.keys else self.cell_of(key)

    def set_of(self, key):
        first = ((key * GOLDEN % BITS >> 32) * (len(self.keys) // WAYS) >> 32) * WAYS
        return range(first, first + WAYS)

    def cell_of(self, key):
        spread = key * GOLDEN % BITS
        again = (spread ^ spread >> 32) * 0xD6E8FEB86659FD93 % BITS
        cell = (again >> 32) * (len(self.entries) - len(self.keys)) >> 32
        return len(self.keys) + cell, 1 if again >> 31 & 1 else -1

    @staticmethod
    def salted(row):
        """A row maps column numbers to values. The keys are those of the positive class."""
        return [((column + 1) ^ 0x9E3779B1, value) for column, value in sorted(row.items())]
