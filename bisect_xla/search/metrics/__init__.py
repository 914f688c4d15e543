"""Searches for the steps of a noisy number.

levels.py turns runs into each pair's level, and steps.py turns levels into the probability of a step. planner.py
decides when that is enough, choice.py picks the next runs, and comparison.py has two pairs take turns.
"""
