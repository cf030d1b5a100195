"""The tree engine: histogram-based growing and prediction, compiled by numba.

    binning            values to bins
    sample             what each row adds to a histogram: its weight, or its gradient and hessian
    grower             grows one tree into `trees`, with the loop in `growing`. For each node:
      histogram_building, histogram                 sum its rows by bin
      column_selection, split_finding, criteria     find its best split
      partitioning                                  move its rows to its children
    leaves             the values of the grown tree's leaves
    predictor          the leaves that rows reach, and the sum of their values

A *code* is a row's bin in one column. A *channel* is one of the sums that a histogram keeps for
each bin: a class's weight, or else the hessians or the gradients. A *shard* is one thread's share
of some work (see `team`), and a *chunk* is a fixed number of consecutive rows.

Kernels neither allocate nor check bounds, so callers pass in outputs and scratch memory of the
right size. They write only scratch and the outputs that their docstrings name. The aliases in
`arrays` give dtypes, and an array whose shape is not given has one entry for each row.
"""
