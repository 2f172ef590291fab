from .candidate import Candidate as Candidate
from .columns import Column as Column
from .nucleus import Nucleus as Nucleus
from .support.images.listing import find_images as find_images
from .support.images.listing import image_files as image_files
from .support.images.reading import read_image as read_image
from .support.images.reading import read_labels as read_labels
