"""Experiments after the answer: is it really that commit, whose is it, and why does CI not see it?"""

from .session import explain_job, has_questions

__all__ = ["explain_job", "has_questions"]
