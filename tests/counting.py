"""Counts what an action costs."""

import facade


def counted(action):
    """The numbers of compiles and of launches."""
    before = facade.stats()
    action()
    after = facade.stats()
    return after.compiles - before.compiles, after.launches - before.launches


def compiles(action):
    return counted(action)[0]


def cuts_of(action):
    with facade.explain() as report:
        action()
    return report.cuts
