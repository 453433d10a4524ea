"""Vowpal Wabbit's own file driver, on a file already in its text format."""

import sys

import vowpalwabbit

workspace = vowpalwabbit.Workspace(
    arg_list=["-d", sys.argv[1], "--loss_function", "logistic", "--quiet", *sys.argv[2:]]
)
print(workspace.get_sum_loss() / workspace.get_weighted_examples())
workspace.finish()
