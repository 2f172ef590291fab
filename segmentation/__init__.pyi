from .metrics.scores import match_objects as match_objects
from .metrics.scores import score as score
from .model import SetCoverModel as SetCoverModel
from .segmenting import segment as segment
from .segmenting import segment_and_measure as segment_and_measure
from .settings import SegmentationSettings as SegmentationSettings
