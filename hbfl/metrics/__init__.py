"""Translation metrics, computed by sacrebleu, and paired significance."""
