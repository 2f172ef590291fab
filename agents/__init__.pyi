from .candidate import Candidate as Candidate
from .columns import Column as Column
from .nucleus import Nucleus as Nucleus
from .support.images.reading import image_files as image_files
from .support.images.reading import read_image as read_image
