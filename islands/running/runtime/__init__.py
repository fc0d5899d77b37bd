"""The machinery that runs a task: MPI ranks, time limits, signals and the progress display.

A *run* is one piece of learning with its own folder. A *job* is one launch of the program, and a
long run may take several jobs, each of which resumes from the last one's checkpoint.
"""
