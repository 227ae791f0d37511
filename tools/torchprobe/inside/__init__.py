"""The programs that run in the sandbox, started by `torchprobe.sandbox`, and what they share."""
