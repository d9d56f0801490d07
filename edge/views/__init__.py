"""The views, which render a frame with its mask. Each is one class that describes a composition."""

from edge.views.arguments import add_view_arguments, create_view
from edge.views.view import VIEWS, View, get_default_view_name, resolve_view

__all__ = ["VIEWS", "View", "add_view_arguments", "create_view", "get_default_view_name", "resolve_view"]
