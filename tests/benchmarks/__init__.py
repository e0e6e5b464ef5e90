import warnings

# Benchmarks ask about rare cases and leave columns out on purpose.
warnings.filterwarnings("ignore", r"warning\[(no-cases|missing-column)\]")
