from .candidate import Candidate as Candidate
from .columns import Column as Column
from .nucleus import Nucleus as Nucleus
