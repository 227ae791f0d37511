"""The interactive chat that `orchestrate` opens when it is given no agent or command."""

from orchestrator.chat.session import chat

__all__ = ["chat"]
