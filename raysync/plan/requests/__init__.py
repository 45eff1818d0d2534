"""What people have asked for beside Git: pauses, restarts, counts and adoptions."""
