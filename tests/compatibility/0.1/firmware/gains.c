const int gains[2][2] = {{3, -5}, {7, 11}};
