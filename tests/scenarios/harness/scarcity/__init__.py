"""What the scenarios on scarce memory, descriptors, disks and processes share."""
