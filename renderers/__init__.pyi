from .overlays import outline_overlay as outline_overlay
