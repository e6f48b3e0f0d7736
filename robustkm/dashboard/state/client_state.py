"""The UI state that belongs to a client, whichever file is open."""

from dataclasses import dataclass, field

from robustkm.dashboard.state.workspace import Upload
from robustkm.settings import ReadOptions
from robustkm.teaching.playground.board import DEFAULT_PRESET, Board


@dataclass(slots=True)
class PredictionState:
    """The file that a model labels, and what it is compared with."""

    input_file: Upload | None = None
    baseline: str | None = None  # key of the selected baseline; None selects the first
    id_column: str | None = None  # matches rows between the input file and the baseline file


@dataclass(slots=True)
class ClientState:
    """What the pages display that does not depend on the open table."""

    selected_tabs: dict[str, str] = field(default_factory=dict)  # title by widget key
    expander_states: dict[str, bool] = field(default_factory=dict)  # whether it is open, by widget key

    # Export page
    pending_downloads: set[str] = field(default_factory=set)  # button keys
    saved_file: Upload | None = None  # a model or settings
    is_restore_requested: bool = False
    restore_message: str = ""  # displayed once
    is_refit_requested: bool = False
    refit_read_options: ReadOptions | None = None
    baseline_file: Upload | None = None
    saved_model_prediction: PredictionState = field(default_factory=PredictionState)
    next_period_prediction: PredictionState = field(default_factory=PredictionState)
    next_period_table_digest: str | None = None  # the table to which `next_period_prediction` applies
    transition_kind: str = "moved"

    # Teaching pages
    last_lesson_key: str = "1"
    playground_board: Board = DEFAULT_PRESET.board
    playground_sequence_number: object = 0  # echoed to the browser unvalidated
    figure2_awaits_upload: bool = False

    @property
    def files(self) -> list[Upload]:
        """The files that the Export page holds, which count towards the memory quota."""
        input_files = self.saved_model_prediction.input_file, self.next_period_prediction.input_file
        return [file for file in (self.saved_file, self.baseline_file, *input_files) if file]
