from .benchmark import Benchmark as Benchmark
from .config import Config as Config
from .config_file import read_config as read_config
from .dataset import Dataset as Dataset
from .generation import generate as generate
from .workers import Workers as Workers
