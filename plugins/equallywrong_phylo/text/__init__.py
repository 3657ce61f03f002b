"""What the readers of alignments, trees and partitions share."""
