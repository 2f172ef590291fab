"""Score what comes before segmentation: the registration of views, and their fusion."""
