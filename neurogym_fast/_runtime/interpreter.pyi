from enum import IntEnum

Status = IntEnum("Status", "DONE UNKNOWN_PATH UNCHECKED NEEDS_LOOP FAULT NO_MEMORY PAUSED", start=0)
