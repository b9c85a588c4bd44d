from .data.examples import EXAMPLES as EXAMPLES
from .data.examples import example as example
from .data.objects import as_data as as_data
from .data.objects import coins as coins
from .data.observations import Data as Data
from .data.reading import read as read
from .errors import InputError as InputError
