"""Searches for the steps of a noisy number.

levels.py turns runs into each pair's level, steps.py turns levels into the probability of a step, comparison.py compares
two pairs, and planner.py decides what to measure next.
"""
