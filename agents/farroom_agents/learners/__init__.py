"""Learners, which maximise whatever reward streams they are given."""
