"""The real data: WMT for pre-training and ratings, TED for adaptation. Never imports torch."""
