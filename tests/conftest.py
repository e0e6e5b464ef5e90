import os

from hypothesis import HealthCheck, settings

# Small tests would otherwise never meet the compiled code. `core/test_kernels.py` holds the interpreter to it.
os.environ.setdefault("BNSPEC_KERNELS", "compiled")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
