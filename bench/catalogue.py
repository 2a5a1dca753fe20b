"""The benchmark's problems, from the cheapest to the dearest."""

EXAMPLES = ["mtcars", "reedfrogs_pooled", "reedfrogs_multilevel"]
# Their data come from --folder.
POSTERIORDB = [
    *["ar5", "garch", "hmm", "kilpisjarvi", "mixture"],
    *["gp_poisson", "lynx_hare", "diamonds", "irt", "radon"],
]
GENERATED = ["gp", "horseshoe", "network", "volatility", "crossed", "logistic"]

CHEAP = [*EXAMPLES, "eight_schools", "logistic_tiny"]
SMALL = [f"{model}_small" for model in GENERATED]
LARGE = [f"{model}_large" for model in GENERATED]
QUICK = [*CHEAP, *SMALL[:4]]
ALL = [*CHEAP, *POSTERIORDB, *SMALL, *LARGE]

# The same model with fewer data.
SMALLER = dict(zip(LARGE, SMALL, strict=True)) | {"logistic_small": "logistic_tiny"}
