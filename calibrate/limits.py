"""Sizes well above real use, past which input is refused before any work."""

FILE_BYTES = 200_000_000
STUDY_BYTES = 1_000_000
RECORD_STEPS = 2_000_000
SERIES_STEPS = 10_000_000  # of all series over their whole extent, where they are forecast
SHEET_CELLS = 30_000_000
VARIABLES = 24
PARAMETERS = 1_000
RANDOM_EFFECTS = 5
DRAWS = 200  # in a transition
MEMBERS = 20_000
GRID_VALUES = 100_000_000  # in a column of forecasts that are read from text
MEMBER_VALUES = 1_000_000_000  # in the members that one call keeps
LEAD = 1_000
RUNS = 8  # of guidance, that a model reads at once
SUBSTEPS = 4_096
SCHEDULE = 100_000_000  # numbers that describe the substeps along a record
TRIALS = 100_000
DESCENTS = 1_000
SSA_WINDOW = 500
FOLDS = 100
JOBS = 4_096
