"""The parts of bench/flood.py. They start servers with the scenarios' harness."""
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/scenarios"))
