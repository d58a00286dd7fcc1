"""Solutions and best responses, which look their play up by history."""
