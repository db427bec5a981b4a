"""Each learner with each bonus, a module apiece so that a trial depends only on what it uses."""
