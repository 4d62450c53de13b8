"""Takes a job at one moment: reads its ranks, resolves their call sites and analyses them."""
