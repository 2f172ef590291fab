from .candidate import Candidate as Candidate
