from .data.observations import Data as Data
from .errors import InputError as InputError
