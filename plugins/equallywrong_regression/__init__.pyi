from .figure import plot_selection as plot_selection
from .result import Selection as Selection
from .selection import select as select
