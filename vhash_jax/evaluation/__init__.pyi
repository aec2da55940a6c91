from . import protocols as protocols
from .metrics import Scoring as Scoring
from .metrics import mean_average_precision as mean_average_precision
from .metrics import measure as measure
from .protocols import Protocol as Protocol
from .splits import Split as Split
