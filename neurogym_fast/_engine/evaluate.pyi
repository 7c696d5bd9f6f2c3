from enum import IntEnum

Status = IntEnum("Status", "DONE UNKNOWN_PATH UNCHECKED NEEDS_LOOP FAULT NO_MEMORY", start=0)
