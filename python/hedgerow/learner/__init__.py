"""What all learners share, whatever their rule."""
